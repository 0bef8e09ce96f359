"""A user with only the rights that a test grants."""

import json

import yaml

RBAC = "/apis/rbac.authorization.k8s.io/v1"


class User:
    """A service account of the namespace. Its rights elsewhere go when it is closed."""

    def __init__(self, space, directory):
        self._space, self._made = space, []
        space.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": "user"}})
        path = f"{space.path}/serviceaccounts/user/token"
        token = space.sandbox.call("POST", path, {"spec": {}})["status"]["token"]
        config = yaml.safe_load(space.sandbox.layout.kubeconfig.read_text())
        config["users"][0]["user"] = {"token": token}
        config["contexts"][0]["context"]["namespace"] = space.name
        self.kubeconfig = directory / "kubeconfig"
        self.kubeconfig.write_text(yaml.safe_dump(config))

    def allow(self, verbs, resource, namespace=None, **more):
        kind = "Role" if namespace else "ClusterRole"
        place = f"{RBAC}/namespaces/{namespace}" if namespace else RBAC
        name = f"{self._space.name}-{len(self._made)}"
        rule = {"apiGroups": [""], "resources": [resource], "verbs": verbs.split(), **more}
        subject = {"kind": "ServiceAccount", "name": "user", "namespace": self._space.name}
        for path, body in (
            (f"{place}/{kind.lower()}s", {"rules": [rule]}),
            (
                f"{place}/{kind.lower()}bindings",
                {"roleRef": {"kind": kind, "name": name}, "subjects": [subject]},
            ),
        ):
            self._space.sandbox.call("POST", path, {"metadata": {"name": name}, **body})
            self._made.append(f"{path}/{name}")

    def close(self):
        for path in self._made:
            self._space.sandbox.call("DELETE", path)


def top(sandbox, *arguments, user=None):
    kubeconfig = user.kubeconfig if user else sandbox.layout.kubeconfig
    return sandbox.command("top", f"--kubeconfig={kubeconfig}", *arguments)


def view_of(sandbox, *arguments, user=None):
    result = top(sandbox, "--json", *arguments, user=user)
    assert result.returncode == 0, result.stderr
    return json.loads(result.stdout)


def gaps_of(view):
    return {gap["kind"]: gap["names"] for gap in view["gaps"]}
