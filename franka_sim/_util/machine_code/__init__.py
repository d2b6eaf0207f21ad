"""How a kernel becomes machine code: Numba compiles it once, the cache keeps it, and LLVM loads it without Numba."""
