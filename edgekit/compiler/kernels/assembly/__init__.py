"""Generates assembly for one layer's shape: helium/ for the Cortex-M55, and dsp/ for the Cortex-M4.

A generator lists instructions over named registers, in the terms of code.py.
schedule.py orders them for the M55's pipes, addressing.py works out the pointers, and function.py wraps the result.
"""
