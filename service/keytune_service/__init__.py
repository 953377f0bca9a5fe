"""keytune's HTTP service and command line: two thin callers of the library."""
