"""Access to MuJoCo from kernels: its C functions, its structs, and the check of what we assume of both."""
