"""From a float .tflite to an integer one: calibration, the choice of ranges, and refitting of the weights."""
