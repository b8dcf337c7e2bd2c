#pragma once

#include <string_view>

namespace stillalive::manifest {

// The rules of injection.cpp, derived.cpp, resources.cpp and wiring.cpp again, in CEL. Each ${name} is filled
// in from their constants, and tests/cluster/test_policy.py holds the two to the same result.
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
  - name: has-no-sidecar
    expression: |-
      !('${receipt}' in object.metadata.?annotations.orValue({}))
      && !(object.spec.?initContainers.orValue([]) + object.spec.containers).exists(c,
        ([c.name] + c.?ports.orValue([]).map(p, p.?name.orValue(''))).exists(n, n.matches('^stillalive(-[0-9]+)?$'))
        || (c.?command.orValue([]) + [c.image])[0].matches('(^|/)stillalive([:@][^/]*)?$')
        || (c.?command.orValue([]) + c.?args.orValue([])).exists(word, word.startsWith('--app.url')))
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
      {'httpGet': ['path', 'port', 'scheme', 'httpHeaders'], 'grpc': ['port', 'service'], 'tcpSocket': ['port'],
       'exec': ['command']}
  - name: timings
    expression: |-
      ['initialDelaySeconds', 'periodSeconds', 'timeoutSeconds', 'successThreshold', 'failureThreshold',
       'terminationGracePeriodSeconds']
  # The containers that get a sidecar each.
  - name: apps
    expression: |-
      object.spec.containers.transformList(i, c, c.?livenessProbe.or(c.?readinessProbe).optMap(p, !has(p.exec)).orValue(false), {
        'container': c, 'path': dyn('/spec/containers/' + string(i)),
        'probes': dyn(['readinessProbe', 'livenessProbe'].filter(key, key in c)),
        'hasReadinessRoute': dyn(has(c.readinessProbe) && !has(c.readinessProbe.exec))})
  - name: sidecars
    expression: |-
      variables.apps.transformList(i, app, {
        'name': dyn('stillalive' + (i == 0 ? '' : '-' + string(i + 1))), 'port': dyn(${port} + i)})
  - name: probesAreKnown
    expression: |-
      variables.apps.all(app, app.probes.map(key, app.container[key]).all(p,
        variables.handlers.exists_one(handler, handler in p)
        && p.all(key, key in variables.handlers ? p[key].all(field, field in variables.handlers[key])
          : key in variables.timings && p[key] > 0 && p[key] <= ${largest_number})
        && p.timeoutSeconds < ${longest_seconds}
        && p.?httpGet.scheme.orValue('HTTP') in ['HTTP', 'HTTPS']
        && p.?httpGet.httpHeaders.orValue([]).all(header, header.name.matches('^[-A-Za-z0-9]+$'))
        && p.?grpc.service.orValue('').matches('^[^ #?%]*$')
        && p.?exec.command.orValue([]).all(word, word.matches('^[\\t\\n -~]*$'))))
  # What the sidecar asks: the first route of each app as app.url, and the last as its liveness route.
  - name: routes
    expression: |-
      variables.apps.map(app, app.probes.map(key, app.container[key]).filter(p, !has(p.exec))
        .map(p, {'probe': p, 'port': p.?httpGet.or(p.?grpc).or(p.?tcpSocket).value().port})
        .map(r, {'probe': r.probe, 'path': dyn(r.probe.?httpGet.path.orValue('')),
          'port': type(r.port) != string ? r.port
            : (app.container.?ports.orValue([]).map(p, p.?name.orValue('') == r.port, p.containerPort) + [dyn(0)])[0]})
        .map(r, {'probe': r.probe, 'port': r.port,
          'url': dyn((has(r.probe.httpGet) ? r.probe.httpGet.scheme.lowerAscii() : has(r.probe.grpc) ? 'grpc' : 'tcp')
            + '://$(POD_IP):' + string(r.port) + (has(r.probe.tcpSocket) || r.path.startsWith('/') ? '' : '/')
            + r.probe.?grpc.service.orValue(r.path).replace('$', '$$')),
          'headers': dyn(r.probe.?httpGet.httpHeaders.orValue([]).map(h, (h.name + ': ' + h.value).replace('$', '$$')))}))
  - name: asked
    expression: variables.routes.map(routes, routes[0])
  - name: judged
    expression: variables.routes.map(routes, routes[routes.size() - 1])
  - name: seconds
    expression: |-
      variables.apps.transformList(i, app, {
        'period': int(variables.asked[i].probe.periodSeconds),
        'budget': app.hasReadinessRoute ? int(variables.asked[i].probe.timeoutSeconds) : 0,
        'livenessPeriod': int(variables.judged[i].probe.periodSeconds),
        'livenessTimeout': int(variables.judged[i].probe.timeoutSeconds),
        'hung': [app.hasReadinessRoute ? int(variables.asked[i].probe.timeoutSeconds) + 1 : 0,
          int(variables.judged[i].probe.timeoutSeconds),
          app.container.?livenessProbe.tcpSocket.hasValue() ? ${tcp_hung_after} : 0].max(),
        'boot': [?app.container.?startupProbe, variables.judged[i].probe]
          .map(p, int(p.?initialDelaySeconds.orValue(0) + p.periodSeconds * p.failureThreshold)).sum()})
  - name: durations
    expression: |-
      variables.seconds.map(each, each.transformMap(key, s, [s, ${longest_seconds}].min()).transformMap(key, s,
        (s >= 3600 ? string(s / 3600) + 'h' : '') + (s % 3600 >= 60 ? string(s % 3600 / 60) + 'm' : '')
        + (s % 60 > 0 ? string(s % 60) + 's' : '')))
  - name: otherPorts
    expression: |-
      variables.apps.transformList(i, app, app.container.?ports.orValue([])
        .map(p, p.protocol == 'TCP' && p.containerPort != variables.asked[i].port, string(p.containerPort)))
        .map(ports, ports.transformList(i, port, ports.indexOf(port) == i, port))
  - name: sheds
    expression: variables.apps.map(app, ${shed} && app.hasReadinessRoute)
  - name: arguments
    expression: |-
      variables.apps.transformList(i, app, [variables.asked[i]].map(asked, [variables.judged[i]].map(judged,
        ['run', '--app.url=' + asked.url] + asked.headers.map(h, '--app.headers=' + h)
        + [variables.otherPorts[i].size() > 0 ? '--app.ports=' + variables.otherPorts[i].join(',') : '']
        + (judged.url == asked.url && (asked.headers + judged.headers).all(h,
            asked.headers.filter(x, x == h) == judged.headers.filter(x, x == h)) ? []
          : ['--liveness.url=' + judged.url] + judged.headers.map(h, '--liveness.headers=' + h))
        + ['--app.interval=' + variables.durations[i].period,
          '--liveness.give-up-after=${give_up_after}',
          '--liveness.interval=' + variables.durations[i].livenessPeriod,
          '--liveness.timeout=' + variables.durations[i].livenessTimeout,
          variables.seconds[i].hung > ${hung_after} ? '--liveness.hung-after=' + variables.durations[i].hung : '',
          variables.seconds[i].hung > ${stuck_after} ? '--liveness.stuck-after=' + variables.durations[i].hung : '',
          variables.seconds[i].boot > ${start_within} ? '--liveness.start-within=' + variables.durations[i].boot : '',
          app.hasReadinessRoute ? '--readiness.budget=' + variables.durations[i].budget : '',
          app.hasReadinessRoute && asked.probe.periodSeconds == 1 ? '--readiness.max-age=${quick_max_age}' : '',
          '--lag.interval=' + (has(asked.probe.tcpSocket) ? 'off' : '${lag_interval}'),
          variables.observes ? '--mode=observe' : '']
        + (!variables.sheds[i] ? [] : ['--readiness.max-wait=${max_wait}',
          asked.probe.failureThreshold > 1 ? '--readiness.failure-threshold=' + string(asked.probe.failureThreshold) : '',
          asked.probe.successThreshold > 1 ? '--readiness.success-threshold=' + string(asked.probe.successThreshold) : ''])
        )[0])[0].filter(word, word != '' && !(word.split('=')[0] in ${set_flags})) + ${set_arguments})
  - name: readyzTimeouts
    expression: variables.seconds.map(s, [s.budget, ${least_budget}].max() + 1)
  # A sidecar that refuses its settings would keep the pod from ever being ready.
  - name: sidecarsWouldStart
    expression: |-
      variables.apps.all(i, app, variables.otherPorts[i].size() <= ${most_items}
        && variables.routes[i].all(r, r.port > 0 && r.port < 65536 && r.headers.size() <= ${most_items}
          && ([r.url] + r.headers).all(text, text.size() <= ${longest_text} && text.matches('^[ -~]*$')))
        && !(${needs_lag} && has(variables.asked[i].probe.tcpSocket)))
      && variables.seconds.map(s, {'budget': ${set_budget}.orValue(double(s.budget)),
        'hung': ${set_hung_after}.orValue(double([s.hung, ${hung_after}].max())),
        'stuck': ${set_stuck_after}.orValue(double([s.hung, ${stuck_after}].max()))})
        .all(s, s.budget < s.hung && s.hung <= s.stuck)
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
  # The author's probes as JSON, for `inject --remove` and `lint`.
  - name: originals
    expression: |-
      variables.apps.map(app, app.probes.map(key, ', "' + key + '": {' + [app.container[key]].map(p,
        variables.handlers.map(h, h in p, '"' + h + '": {' + variables.handlers[h].map(f, f in p[h], '"' + f + '": ' + (
          f == 'command' ? '[' + p[h][f].map(word, strings.quote(word)).join(', ') + ']'
          : f == 'httpHeaders' ? '[' + p[h][f].map(x,
            '{"name": ' + strings.quote(x.name) + ', "value": ' + strings.quote(x.value) + '}').join(', ') + ']'
          : type(p[h][f]) == string ? strings.quote(p[h][f]) : string(p[h][f]))).join(', ') + '}')
        + variables.timings.map(t, t in p, '"' + t + '": ' + string(p[t])))[0].join(', ') + '}').join(''))
  - name: receipt
    expression: |-
      '{"format": 1, "containers": {' + variables.apps.transformList(i, app,
        strings.quote(app.container.name) + ': {"sidecar": "' + variables.sidecars[i].name + '", "port": '
        + string(variables.sidecars[i].port) + ', "rule": "veto"' + variables.originals[i] + ${set_receipt}
        + (variables.sheds[i] ? ', "shed": true' : '')
        + (app.hasReadinessRoute && !variables.observes ? ', "readyzTimeout": ' + string(variables.readyzTimeouts[i]) : '')
        + '}').join(', ') + '}'
      + variables.newPullSecrets.map(secret, ', "imagePullSecrets": [{"name": "' + secret.name + '"}]').join('') + '}'
  - name: receiptFits
    expression: |-
      variables.receipt.size() <= ${longest_receipt} && ('${receipt}' + variables.receipt).size()
      + object.metadata.?annotations.orValue({}).transformList(key, text, bytes(key + text).size()).sum() <= 262144
  # Of the app's probes only the handler and the timing named here change.
  - name: changes
    expression: |-
      variables.observes ? [] : variables.apps.transformList(i, app, app.hasReadinessRoute, {
        'path': dyn(app.path + '/readinessProbe'), 'was': app.container.readinessProbe,
        'httpGet': dyn({'path': dyn('/readyz'), 'port': variables.sidecars[i].port}),
        'timing': dyn(variables.sheds[i] ? {'timeoutSeconds': variables.readyzTimeouts[i], ${quickened}}
          : {'timeoutSeconds': variables.readyzTimeouts[i]})})
      + variables.apps.transformList(i, app, has(app.container.livenessProbe), [app.container.livenessProbe].map(p, {
        'path': dyn(app.path + '/livenessProbe'), 'was': p,
        'httpGet': dyn({'path': dyn('/livez'), 'port': variables.sidecars[i].port}),
        'timing': dyn({'periodSeconds': ${livez_period}, 'timeoutSeconds': ${livez_timeout},
          'failureThreshold': [${largest_number}, 1 + (${livez_period} - 1 + [${shortest_window},
            [int(p.periodSeconds), int(p.timeoutSeconds)].max() * (int(p.failureThreshold) - 1) + int(p.timeoutSeconds)
          ].max()) / ${livez_period}].min()})})[0])
  mutations:
  - patchType: JSONPatch
    jsonPatch:
      expression: |-
        !(variables.apps.size() > 0 && variables.containers.size() + variables.apps.size() <= ${most_containers}
          && variables.probesAreKnown && variables.sidecarsWouldStart && variables.portsAreFree && variables.receiptFits)
        ? [] :
        (has(object.metadata.annotations) ? [] : [JSONPatch{op: 'add', path: '/metadata/annotations', value: {}}])
        + [JSONPatch{op: 'add', path: '/metadata/annotations/' + jsonpatch.escapeKey('${receipt}'), value: variables.receipt}]
        + variables.newPullSecrets.map(secret, JSONPatch{op: 'add', path: '/spec/imagePullSecrets',
          value: object.spec.?imagePullSecrets.orValue([]) + [secret]})
        + (has(object.spec.initContainers) ? [] : [JSONPatch{op: 'add', path: '/spec/initContainers', value: []}])
        + variables.sidecars.transformList(i, sidecar, JSONPatch{op: 'add', path: '/spec/initContainers/-', value:
          ${sidecar}})
        + variables.changes.map(change, JSONPatch{op: 'replace', path: change.path, value:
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
