"""What every model needs to run: its files, the device, the cache and training. It knows no task."""
