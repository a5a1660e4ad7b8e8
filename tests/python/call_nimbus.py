"""Calls Nimbus through the code that streamparse makes from storm.thrift, and prints what each call gives."""

import json
import os
import sys
import zipfile

from streamparse import thrift as storm
from streamparse.util import get_nimbus_client

port, folder, user = int(sys.argv[1]), sys.argv[2], int(sys.argv[3])
os.seteuid(user)
client = get_nimbus_client({}, host="127.0.0.1", port=port, timeout=60_000)


def upload(name):
    path = f"{folder}/upload.jar"
    with zipfile.ZipFile(path, "w") as jar:
        jar.writestr(name, "text")
    location = client.beginFileUpload()
    with open(path, "rb") as jar:
        client.uploadChunk(location, jar.read())
    client.finishFileUpload(location)
    return location


def submit(name, jar, **code):
    common = storm.ComponentCommon(inputs={}, streams={})
    spout = storm.SpoutSpec(spout_object=storm.ComponentObject(**code), common=common)
    client.submitTopology(name, jar, "{}", storm.StormTopology(spouts={"s": spout}, bolts={}, state_spouts={}))


SHELL = storm.ShellComponent(execution_command="sh", script="none.sh")
for call in sys.argv[4:]:
    try:
        print(json.dumps(eval(call)))
    except Exception as error:
        print(json.dumps(f"{type(error).__name__}: {getattr(error, 'msg', None) or getattr(error, 'message', error)}"))
