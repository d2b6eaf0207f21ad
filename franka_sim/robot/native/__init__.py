"""C code that runs inside clients. It is compiled on this machine when it is first needed."""
