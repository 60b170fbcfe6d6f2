"""The parts of a report that are about existing models, which a study validates without training them."""
