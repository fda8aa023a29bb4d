local removed = on_field('hdel', lock, owner) == 1
