models: null                # the models to explain; null is all, [] is none
max_centres: 100            # of the background: 0.005 x training rows x inputs k-means centres, or rows with categories
max_evaluations: 20000000   # of the model; it sets how many test rows are explained, 1,000 at most; null is all
