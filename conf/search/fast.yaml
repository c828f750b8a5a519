# The best search that we have. Its settings for each task are in conf/recipe.
name: fast
