"""The kernel generators for the DSP extension of the Cortex-M4."""
