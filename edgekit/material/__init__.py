"""Speech, noise, rooms and their mixtures, for calibration, verify and training alike."""
