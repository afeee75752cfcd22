"""How kernels are compiled and cached, and the vectors and buffers that they use."""
