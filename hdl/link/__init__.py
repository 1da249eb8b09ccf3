"""The two ends of a link: packets out of a build, packets into a core, and a second clock."""
