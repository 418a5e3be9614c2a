locations:
  san_jose: [wh_1, wh_2]
