format: jb-book
root: book/welcome
parts:
  - caption: Start
    chapters:
      - file: book/setup
      - file: book/notation
      - file: book/teaching
  - caption: Spectral
    chapters:
      - file: nbs/graph_fourier
      - file: nbs/spectral_convolution
      - file: nbs/cayley_and_motifs
  - caption: Message passing
    chapters:
      - file: nbs/message_passing
      - file: nbs/molecules_and_text
      - file: nbs/sampling
      - file: nbs/generative_models
  - caption: Curved spaces
    chapters:
      - file: nbs/poincare_ball
      - file: nbs/hyperbolic_networks
      - file: nbs/hyperbolic_graphs
      - file: nbs/spherical_cnn
  - caption: Simple models, propagated
    chapters:
      - file: nbs/correct_and_smooth
      - file: nbs/residual_propagation
      - file: nbs/bgnn
  - caption: Attention and comparison
    chapters:
      - file: nbs/graph_bert
      - file: nbs/kinship
      - file: nbs/graph_distance
      - file: nbs/graph_matching
  - caption: Practice
    chapters:
      - file: nbs/your_own_graph
      - file: book/files
      - file: book/distributed
  - caption: Reference
    chapters:
      - file: book/results
      - file: book/speed
      - file: book/data
      - file: book/api
        sections:
          - file: book/api/core
          - file: book/api/training
          - file: book/api/nodes
          - file: book/api/links
          - file: book/api/datasets
          - file: book/api/figures
          - file: book/api/spectral
          - file: book/api/message_passing
          - file: book/api/generative
          - file: book/api/hyperbolic
          - file: book/api/spherical
          - file: book/api/propagation
          - file: book/api/bgnn
          - file: book/api/graphbert
          - file: book/api/kinship
          - file: book/api/matching
          - file: book/api/own_graph
      - file: book/glossary
      - file: book/bibliography
      - file: book/reading
      - file: book/contributing
