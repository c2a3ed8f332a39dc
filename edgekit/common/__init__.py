"""Small services that every package may use. They know nothing of audio or models."""
