"""What the compiler works on: buffers and views of them, layers, and the records that kernels receive."""
