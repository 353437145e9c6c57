"""Who shares a prompt, with which demonstrations, hints and labels. This layer never sees files or gold labels."""
