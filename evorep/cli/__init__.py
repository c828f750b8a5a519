"""The `evorep` command. The only part that imports Hydra."""
