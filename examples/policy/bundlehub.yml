modules: [policy]
