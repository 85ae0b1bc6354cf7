"""What tools/package builds the Debian package with, and tries it with."""
