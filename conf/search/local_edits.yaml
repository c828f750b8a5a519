# For the social task: a search with no bias toward any circuit. Its settings are in conf/recipe.
name: local_edits
