format: jb-book
root: book/welcome
parts:
  - caption: Start
    chapters:
      - file: book/setup
      - file: book/notation
      - file: book/teaching
  - caption: Foundations
    chapters:
      - file: nbs/02_message_passing
  - caption: Spectral methods
    chapters:
      - file: nbs/04_graph_fourier
      - file: nbs/05_spectral_convolution
      - file: nbs/06_cayley_and_motifs
  - caption: Propagation and boosting
    chapters:
      - file: nbs/08_correct_and_smooth
      - file: nbs/09_residual_propagation
      - file: nbs/10_bgnn
  - caption: Links and large graphs
    chapters:
      - file: nbs/14_sampling
  - caption: Transformers and text
    chapters:
      - file: nbs/15_graph_bert
  - caption: Whole graphs
    chapters:
      - file: nbs/18_molecules_and_text
      - file: nbs/19_kinship
      - file: nbs/20_graph_distance
      - file: nbs/21_graph_matching
      - file: nbs/22_generative_models
  - caption: Geometry
    chapters:
      - file: nbs/24_poincare_ball
      - file: nbs/25_hyperbolic_networks
      - file: nbs/26_hyperbolic_graphs
      - file: nbs/27_spherical_cnn
  - caption: Practice
    chapters:
      - file: nbs/30_your_own_graph
      - file: book/files
      - file: book/distributed
  - caption: Reference
    chapters:
      - file: book/results
        sections:
          - file: book/results/message_passing
          - file: book/results/digits
          - file: book/results/gcn
          - file: book/results/cayley_and_motifs
          - file: book/results/correct_and_smooth
          - file: book/results/residual_propagation
          - file: book/results/bgnn
          - file: book/results/sampling
          - file: book/results/graph_bert
          - file: book/results/molecules_and_text
          - file: book/results/kinship
          - file: book/results/graph_distance
          - file: book/results/graph_matching
          - file: book/results/generative_models
          - file: book/results/poincare_ball
          - file: book/results/hyperbolic_networks
          - file: book/results/hyperbolic_graphs
          - file: book/results/spherical_cnn
          - file: book/results/your_own_graph
      - file: book/speed
        sections:
          - file: book/speed/core
          - file: book/speed/message_passing
          - file: book/speed/graph_fourier
          - file: book/speed/gcn
          - file: book/speed/cayley_and_motifs
          - file: book/speed/correct_and_smooth
          - file: book/speed/residual_propagation
          - file: book/speed/bgnn
          - file: book/speed/links
          - file: book/speed/sampling
          - file: book/speed/graph_bert
          - file: book/speed/molecules_and_text
          - file: book/speed/kinship
          - file: book/speed/graph_distance
          - file: book/speed/graph_matching
          - file: book/speed/generative_models
          - file: book/speed/graph_generation
          - file: book/speed/poincare_ball
          - file: book/speed/hyperbolic_networks
          - file: book/speed/hyperbolic_graphs
          - file: book/speed/spherical_cnn
          - file: book/speed/your_own_graph
          - file: book/speed/method
          - file: book/speed/chapters
          - file: book/speed/scale
          - file: book/speed/growth
          - file: book/speed/limits
          - file: book/speed/gpu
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
