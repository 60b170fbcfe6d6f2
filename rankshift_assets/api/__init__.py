"""The Python interface: functions that run a study, and a class that gives its results as data frames."""
