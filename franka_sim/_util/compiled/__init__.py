"""What turns kernels into one compiled call: programs, structs, raw memory and system calls."""
