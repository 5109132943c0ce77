max_degree: {integer: [1, 6]}
