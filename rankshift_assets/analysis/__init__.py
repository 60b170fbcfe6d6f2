"""The statistics of a study, computed from its predictions and its cohort."""
