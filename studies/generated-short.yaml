# generated-paper.yaml, short enough for a processor.
detector: ai_generated
data: {generated: generated/manifest.csv}
recipe: {epochs: 8}
grid:
  network:
    single: {base: paper}
    regional: {base: regional}
repeats: 3
