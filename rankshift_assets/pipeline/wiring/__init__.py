"""Functions that build a study's steps and connect each to its inputs. They read no data."""
