"""Streaming ONNX models. onnxruntime folds what is constant, and the rest is built as a Keras model."""
