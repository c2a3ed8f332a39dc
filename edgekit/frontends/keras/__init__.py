"""Keras models. Importing a module of this package loads TensorFlow."""
