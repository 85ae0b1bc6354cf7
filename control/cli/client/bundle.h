/* `sallyport incidents bundle`. For the main thread. */
#pragma once

int bundle_command(int argc, char **argv);
