# The published search, as far as it is stated. Its settings for each task are in conf/recipe.
name: paper
