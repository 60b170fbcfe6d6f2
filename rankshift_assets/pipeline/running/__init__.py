"""Where a study's steps run, and how long they will take."""
