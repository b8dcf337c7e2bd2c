#pragma once

#include <string_view>

namespace stillalive::manifest {

// Adds the container and points the probes, as inject does. Each ${name} is filled in from inject's
// constants, and tests/cluster/test_policy.py checks that both give the same result.
//
// CEL has no functions, so each step is a list with an item for each app. A literal may not mix types, hence
// dyn().
constexpr std::string_view policy_text = R"yaml(---
# Gives new pods the sidecar of stillalive ${version}.
apiVersion: ${api_version}
kind: MutatingAdmissionPolicy
metadata:
  name: stillalive
spec:
  # This skips an expression that fails, but not a patch that makes the pod invalid. So there is one mutation,
  # and it changes only a pod that passes every check below.
  failurePolicy: Ignore
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  matchConditions:
  - name: has-not-opted-out
    expression: |-
      object.metadata.?labels[?'${label}'].orValue('true') in ['true', 'observe']
      && object.metadata.?annotations[?'${label}'].orValue('').lowerAscii() != 'false'
  # An operator may fail a liveness probe on purpose, and a pod with no controller could not be applied twice.
  - name: has-opted-in-or-has-a-common-controller
    expression: |-
      object.metadata.?labels[?'${label}'].hasValue() || object.metadata.?ownerReferences.orValue([]).exists(owner,
        owner.?controller.orValue(false) && owner.apiVersion.split('/')[0] + '/' + owner.kind in ${controllers})
  - name: has-no-sidecar
    expression: |-
      !('${record}' in object.metadata.?annotations.orValue({}))
      && !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c,
        ([c.name] + c.?ports.orValue([]).map(p, p.?name.orValue(''))).exists(n, n.matches('^stillalive(-[0-9]+)?$'))
        || (c.?command.orValue([]) + [c.image])[0].matches('(^|/)stillalive([:@][^/]*)?$')
        || (c.?command.orValue([]) + c.?args.orValue([])).exists(word, word.matches('^--(app.url|probes[.])')))
      && !object.spec.?volumes.orValue([]).exists(volume, volume.name == '${volume_name}')
  - name: can-take-a-sidecar
    expression: |-
      !object.spec.?hostNetwork.orValue(false) && !has(object.spec.resources)
      && object.spec.?os.name.orValue('') != 'windows'
      && object.spec.?nodeSelector[?'kubernetes.io/os'].orValue('') != 'windows'
      && !('kubernetes.io/config.mirror' in object.metadata.?annotations.orValue({}))
  variables:
  - name: observes
    expression: |-
      (object.metadata.?labels[?'${label}'].hasValue() ? object.metadata.labels['${label}']
        : namespaceObject.metadata.labels['${label}']) == 'observe'
  - name: containers
    expression: object.spec.?initContainers.orValue([]) + object.spec.containers
  # The fields of a probe that the policy knows. `host` is not one of them.
  - name: handlers
    expression: |-
      {'httpGet': ['path', 'port', 'scheme', 'httpHeaders'], 'grpc': ['port', 'service'], 'tcpSocket': ['port']}
  - name: timings
    expression: |-
      ['initialDelaySeconds', 'periodSeconds', 'timeoutSeconds', 'successThreshold', 'failureThreshold',
       'terminationGracePeriodSeconds']
  # The containers that get a sidecar each.
  - name: apps
    expression: |-
      object.spec.containers.transformList(i, c, c.?livenessProbe.or(c.?readinessProbe).optMap(p, !has(p.exec)).orValue(false), {
        'container': c, 'path': dyn('/spec/containers/' + string(i)),
        'probes': dyn(['readinessProbe', 'livenessProbe'].filter(key, key in c && !has(c[key].exec)))})
  - name: sidecars
    expression: |-
      variables.apps.transformList(i, app, {
        'name': dyn('stillalive' + (i == 0 ? '' : '-' + string(i + 1))), 'port': dyn(${port} + i)})
  # The probes that the sidecar can ask as the kubelet does, and would not refuse to start with.
  - name: usable
    expression: |-
      variables.apps.map(app, ['startupProbe', 'readinessProbe', 'livenessProbe'].filter(key, key in app.container
        && [app.container[key]].all(p, variables.handlers.exists_one(handler, handler in p)
          && p.all(name, name in variables.handlers ? p[name].all(field, field in variables.handlers[name])
            : name in variables.timings && p[name] > 0 && p[name] <= ${largest_number})
          && p.timeoutSeconds < ${longest_seconds}
          && [p.?httpGet.or(p.?grpc).or(p.?tcpSocket).value().port].all(port, type(port) != string
            || app.container.?ports.orValue([]).exists(each, each.?name.orValue('') == port))
          && p.?httpGet.scheme.orValue('HTTP') in ['HTTP', 'HTTPS']
          && p.?grpc.service.orValue('').matches('^[^ #?%]*$')
          && [p.?httpGet.path.or(p.?grpc.service).orValue('')].all(path, path.matches('^[ -~]*$')
            && path.size() + 2 * path.findAll('[^-A-Za-z0-9_.~$&+,/:;=@]').size() <= ${longest_text})
          && p.?httpGet.httpHeaders.orValue([]).size() <= ${most_items}
          && p.?httpGet.httpHeaders.orValue([]).all(h, h.name.matches('^[-A-Za-z0-9]+$') && h.value.matches('^[ -~]*$')
            && (h.name + h.value).size() <= ${longest_text}))))
  # Each probe as JSON. Of a startup probe that it cannot ask, the sidecar needs only the timing.
  - name: json
    expression: |-
      variables.apps.transformList(i, app, {'startupProbe': 0, 'readinessProbe': 0, 'livenessProbe': 0}.transformMap(key, _,
        key in app.probes || (key == 'startupProbe' && key in app.container), [app.container[key]].map(p, '{' + (
          (!(key in variables.usable[i]) ? ['"exec": {}']
            : variables.handlers.map(h, h in p, '"' + h + '": {' + variables.handlers[h].map(f, f in p[h], '"' + f + '": ' + (
              f == 'httpHeaders' ? '[' + p[h][f].map(x,
                '{"name": ' + strings.quote(x.name) + ', "value": ' + strings.quote(x.value) + '}').join(', ') + ']'
              : type(p[h][f]) == string ? strings.quote(p[h][f]) : string(p[h][f]))).join(', ') + '}'))
          + variables.timings.map(t, t in p, '"' + t + '": ' + string(p[t]))).join(', ') + '}')[0]))
  - name: sheds
    expression: variables.apps.map(app, ${shed} && 'readinessProbe' in app.probes)
  - name: arguments
    expression: |-
      variables.apps.transformList(i, app, ${arguments}
        + (!has(app.container.ports) ? [] : ['--probes.ports=' + app.container.ports.map(p,
          (has(p.name) ? p.name + ':' : '') + string(p.containerPort) + (p.protocol == 'TCP' ? '' : '/' + p.protocol)).join(',')])
        + ['startup', 'readiness', 'liveness'].map(kind, kind + 'Probe' in variables.json[i],
          '--probes.' + kind + '=' + variables.json[i][kind + 'Probe'].replace('$', '$$'))
        + (variables.sheds[i] ? ['--probes.shed=true'] : []) + (variables.observes ? ['--mode=observe'] : []))
  - name: readyzTimeouts
    expression: variables.apps.map(app, [int(app.container.?readinessProbe.timeoutSeconds.orValue(0)), ${least_budget}].max() + 1)
  - name: probesAreUsable
    expression: |-
      variables.apps.all(i, app, app.probes.all(key, key in variables.usable[i])
        && app.container.?ports.orValue([]).size() <= ${most_items}
        && variables.json[i][?'startupProbe'].orValue('').size() <= ${longest_record})
  - name: portsAreFree
    expression: |-
      variables.sidecars.all(sidecar, sidecar.port < 65536 && variables.containers.all(c,
        c.?ports.orValue([]).all(p, p.containerPort != sidecar.port)
        && [?c.?startupProbe, ?c.?readinessProbe, ?c.?livenessProbe].all(p,
          p.?httpGet.or(p.?grpc).or(p.?tcpSocket).port.orValue(0) != sidecar.port)))
  # In thousandths. The sidecar's resources keep the pod's QoS class, and suit a quota that the others suit.
  - name: amounts
    expression: |-
      {'cpu': 0, 'memory': 0}.transformMap(name, _, variables.containers.map(c,
        {'requests': 0, 'limits': 0}.transformMap(kind, _,
          int(quantity(c.?resources[?kind][?name].orValue('0')).asApproximateFloat() * 1000.0 + 0.5))))
  - name: cpuLimit
    expression: |-
      [${highest_cpu_limit}, ([${lowest_cpu_limit}] + variables.amounts.cpu.map(a, a.requests > 0,
        int(${cpu_request}.0 * (double(a.limits) / double(a.requests))))).max()].min()
  - name: resources
    expression: |-
      (variables.amounts.cpu + variables.amounts.memory).all(a, a.requests == 0 && a.limits == 0) ? {}
      : (variables.amounts.cpu + variables.amounts.memory).all(a, a.limits > 0 && a.requests == a.limits)
      ? {'limits': {'cpu': '${lowest_cpu_limit}m', 'memory': '${memory_limit}'},
         'requests': {'cpu': '${lowest_cpu_limit}m', 'memory': '${memory_limit}'}}
      : {'requests': {'cpu': '${cpu_request}m', 'memory': '${memory_request}'},
         'limits': variables.amounts.cpu.all(a, a.limits > 0)
           ? {'cpu': string(variables.cpuLimit) + 'm', 'memory': '${memory_limit}'} : {'memory': '${memory_limit}'}}
  - name: newPullSecrets
    expression: |-
      ${pull_secrets}.filter(secret, !(secret in object.spec.?imagePullSecrets.orValue([])))
  # For `inject --remove`.
  - name: record
    expression: |-
      '{"format": 1, "containers": {' + variables.apps.transformList(i, app,
        strings.quote(app.container.name) + ': {"sidecar": "' + variables.sidecars[i].name + '", "port": '
        + string(variables.sidecars[i].port) + ', "rule": "veto"'
        + app.probes.map(key, ', "' + key + '": ' + variables.json[i][key]).join('') + ${set_record}
        + (variables.sheds[i] ? ', "shed": true' : '')
        + ('readinessProbe' in app.probes && !variables.observes ? ', "readyzTimeout": ' + string(variables.readyzTimeouts[i]) : '')
        + '}').join(', ') + '}'
      + variables.newPullSecrets.map(secret, ', "imagePullSecrets": [{"name": "' + secret.name + '"}]').join('') + '}'
  - name: recordFits
    expression: |-
      variables.record.size() <= ${longest_record} && ('${record}' + variables.record).size()
      + object.metadata.?annotations.orValue({}).transformList(key, text, bytes(key + text).size()).sum() <= 262144
  # For each app and probe. The kubelet can be redirected if the sidecar takes the query and the headers.
  - name: routes
    expression: |-
      variables.apps.map(app, app.probes.map(key, app.container[key]).map(p, {'probe': p,
        'query': dyn(p.?httpGet.path.orValue('').split('#')[0].find('[?].*')),
        'headers': dyn(p.?httpGet.httpHeaders.orValue([]).map(h, {'name': h.name, 'value': h.value}))}))
  - name: redirects
    expression: |-
      variables.routes.map(routes, routes.map(r, has(r.probe.httpGet) && !r.query.contains(' ')
        && r.headers.all(h, !(h.name.lowerAscii() in ${refused_headers}))
        && ([r.query.size()] + r.headers.map(h, (h.name + h.value).size() + 4)).sum() <= ${largest_redirected}))
  # The timing that a liveness probe gets.
  - name: livez
    expression: |-
      variables.routes.transformList(i, routes, [routes[routes.size() - 1].probe].map(p,
        [variables.redirects[i][routes.size() - 1]].map(redirected, !redirected ? [${livez_period}, ${livez_timeout}]
          : [[int(p.periodSeconds), int(p.timeoutSeconds) + ${redirect_allowance}, ${livez_period}].max(), int(p.timeoutSeconds) + ${redirect_allowance}])
        .map(t, {'periodSeconds': t[0], 'timeoutSeconds': t[1],
          'failureThreshold': [${largest_number}, 1 + (t[0] - 1 + [${shortest_window},
            [int(p.periodSeconds), int(p.timeoutSeconds)].max() * (int(p.failureThreshold) - 1) + int(p.timeoutSeconds)
          ].max()) / t[0]].min()})[0])[0])
  - name: readyz
    expression: |-
      variables.apps.transformList(i, app, (['timeoutSeconds'] + (variables.sheds[i] ? ${quickened} : []))
        .transformMapEntry(_, key, {key: key == 'timeoutSeconds' ? variables.readyzTimeouts[i] : 1}))
  # Of the app's probes only the handler and that timing change.
  - name: changes
    expression: |-
      ['readinessProbe', 'livenessProbe'].map(key, variables.apps.transformList(i, app, key in app.probes && !variables.observes,
        [key == 'readinessProbe' ? 0 : app.probes.size() - 1].map(n, {
          'path': dyn(app.path + '/' + key), 'was': app.container[key],
          'httpGet': dyn({'port': variables.sidecars[i].port,
            'path': dyn((key == 'readinessProbe' ? '/readyz' : '/livez')
              + (variables.redirects[i][n] ? '${redirect_suffix}' + variables.routes[i][n].query : '')),
            'httpHeaders': dyn(variables.redirects[i][n] ? variables.routes[i][n].headers : [])}),
          'timing': dyn(key == 'readinessProbe' ? variables.readyz[i] : variables.livez[i])})[0]))
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        !(variables.apps.size() > 0 && variables.containers.size() + variables.apps.size() <= ${most_containers}
          && variables.probesAreUsable && variables.portsAreFree && variables.recordFits)
        ? [] :
        (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
        + [JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey('${record}'), value: variables.record}]
        + (['initContainers', 'volumes'] + variables.newPullSecrets.map(secret, 'imagePullSecrets'))
          .map(list, !(list in object.spec), JSONPatch{op: 'add', path: '/spec/' + list, value: []})
        + variables.newPullSecrets.map(secret, JSONPatch{op: 'add', path: '/spec/imagePullSecrets/-', value: secret})
        + [JSONPatch{op: 'add', path: '/spec/volumes/-', value: ${volume}}]
        + variables.sidecars.transformList(i, sidecar, JSONPatch{op: 'add', path: '/spec/initContainers/-', value:
          ${sidecar}})
        + (variables.changes[0] + variables.changes[1]).map(change, JSONPatch{op: 'replace', path: change.path, value:
          (['httpGet'] + variables.timings.filter(t, t in change.was)).transformMapEntry(_, key,
            {key: key == 'httpGet' ? change.httpGet : change.timing[?key].orValue(change.was[key])})})
)yaml";

// A policy with a parameter runs only where there is one, so this cannot be part of the other.
constexpr std::string_view limits_policy_text = R"yaml(---
# Keeps the sidecar's resources within each LimitRange of the namespace, which would else refuse the pod.
apiVersion: ${api_version}
kind: MutatingAdmissionPolicy
metadata:
  name: stillalive-limits
spec:
  failurePolicy: Ignore
  reinvocationPolicy: IfNeeded  # policies run in no fixed order
  paramKind: {apiVersion: v1, kind: LimitRange}
  matchConstraints:
    resourceRules:
    - {apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [pods]}
  variables:
  - name: range
    expression: (params.spec.limits.filter(range, range.type == 'Container') + [dyn({})])[0]
  - name: sidecars
    expression: |-
      object.spec.?initContainers.orValue([])
        .transformList(i, c, c.image == ${image} && c.name.startsWith('stillalive') && has(c.resources.requests), i)
  # For each sidecar and resource, in thousandths. A 0 is a bound that is not set.
  - name: amounts
    expression: |-
      variables.sidecars.map(i, object.spec.initContainers[i].resources).map(r, r.requests.transformMap(name, request,
        {'request': dyn(request), 'limit': dyn(r.?limits[?name].orValue('0')),
         'min': dyn(variables.range.?min[?name].orValue('0')), 'max': dyn(variables.range.?max[?name].orValue('0')),
         'ratio': dyn(variables.range.?maxLimitRequestRatio[?name].orValue('0'))}
        .transformMap(_, text, int(quantity(text).asApproximateFloat() * 1000.0 + 0.5))))
  - name: fitted
    expression: |-
      variables.amounts.map(amounts, amounts.transformMap(name, a,
        [{'request': int(a.request), 'limit': int(a.limit)}.transformMap(_, n,
          n == 0 ? 0 : a.max > 0 && n > a.max ? int(a.max) : [n, int(a.min)].max())]
        .map(b, a.ratio == 0 || b.request * a.ratio >= b.limit * 1000 ? b : {'request': b.limit, 'limit': b.limit})[0]))
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        variables.sidecars.transformList(n, i, JSONPatch{op: 'replace', path: '/spec/initContainers/' + string(i) + '/resources',
          value: {'requests': 'request', 'limits': 'limit'}.transformMap(list, kind,
            object.spec.initContainers[i].resources[?list].orValue({}).transformMap(name, text,
              variables.fitted[n][name][kind] == variables.amounts[n][name][kind] ? text
                : dyn(string(variables.fitted[n][name][kind]) + 'm')))})
)yaml";

constexpr std::string_view bindings_text = R"yaml(---
apiVersion: ${api_version}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: ${policy}-namespaces
spec:
  policyName: ${policy}${parameter}
  matchResources:
    namespaceSelector:
      matchExpressions: [{key: ${label}, operator: In, values: ["true", observe]}]
---
# A pod with the label, in a namespace without it.
apiVersion: ${api_version}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: ${policy}-pods
spec:
  policyName: ${policy}${parameter}
  matchResources:
    namespaceSelector:
      matchExpressions: [{key: ${label}, operator: DoesNotExist}]
    objectSelector:
      matchExpressions: [{key: ${label}, operator: In, values: ["true", observe]}]
)yaml";

}  // namespace stillalive::manifest
