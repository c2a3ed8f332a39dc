"""A .tflite as data: its tensors, its operators and its states."""
