"""The kernel generators for Helium, the vector extension of the Cortex-M55."""
