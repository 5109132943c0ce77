interactions: {integer: [0, 20]}
