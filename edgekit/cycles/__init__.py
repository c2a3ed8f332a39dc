"""Modelled cycles: what the instructions that ran on the emulator would take on a core whose memory never waits."""
