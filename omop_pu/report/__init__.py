"""The shared files. Takes shared results only, and computes no estimate."""
