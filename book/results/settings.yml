# For the verdicts on the results pages: is a row's setting that of its published number?
# Under each topic, a row takes the first key that occurs in its "data / method", or `other rows`.
# The value is `same`, or says what differs.
digits:
  other rows: We train smaller networks on 3,500 images, not on the whole of MNIST.
gcn:
  other rows: same
message_passing:
  other rows: same
sampling:
  other rows: Our training graph keeps the held-out nodes, which makes the task easier.
generative_models:
  new nodes: Our networks are far narrower, have dropout, and split the nodes at random.
  other rows: same
poincare_ball:
  other rows: We train with another optimiser and a sharper loss.
hyperbolic_networks:
  other rows: >-
    We change the models so that under 1% of the paper's training will do, and each published
    number is the best of three runs.
hyperbolic_graphs:
  Standard GCN: The standard GCN follows Kipf and Welling's recipe, not the HGCN authors'.
  other rows: >-
    The published scores for links are single runs on one split. Our HGCN always learns its
    curvatures, and our GCN is its flat twin, not the authors' baseline.
spherical_cnn:
  other rows: We train a network of our own design on 3,500 digits, not on the whole of MNIST.
residual_propagation:
  GCN: Our GCN keeps its original recipe, and was not set up as the RP authors' was.
  other rows: same
bgnn:
  other rows: Ours is our own small network, on five of the ten splits.
graph_bert:
  Graph-BERT: The authors' code uses other splits, and chooses its epoch on the test nodes.
  other rows: same
graph_distance:
  other rows: >-
    Our network outputs the regularised value, has settings of our own, and trains for far fewer
    epochs.
