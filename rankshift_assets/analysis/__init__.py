"""From predictions to metrics, rankings and the verdict."""
