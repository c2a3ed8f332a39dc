"""Audio files, and the pipeline around a network: the STFT, offset and hum removal, the level tracker and the ends."""
