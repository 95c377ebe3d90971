# The generated-image paper's network beside its regional ensemble.
detector: ai_generated
data: {generated: generated/manifest.csv}
grid:
  network:
    single: {base: paper}
    regional: {base: regional}
repeats: 3
