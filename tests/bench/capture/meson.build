executable('capture', 'capture.c', dependencies: capture_dep)
