import json

import sparserx

sparserx.design("sharp").save("design.json")
with open("design.json") as file:
    fields = json.load(file)
assert fields["format"] == 1
assert fields["front_end"]["filter"]["outputs"] == 47
