"""Quicker ways to the same outputs. They act on the model or around the method, so plugins get them too."""
