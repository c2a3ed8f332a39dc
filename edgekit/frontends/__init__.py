"""From the models that users bring to a .tflite that has one signature and explicit state pairs."""
