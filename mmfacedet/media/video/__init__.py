"""Video and audio streams, through PyAV."""
