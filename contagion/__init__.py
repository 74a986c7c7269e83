"""How distress travels: paths, connected groups, stress rules and loss simulation."""
