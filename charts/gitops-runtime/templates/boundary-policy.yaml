{{- include "gitops-runtime.completeValues" . }}
{{- /*
Holds a team's Applications to what Argo CD does not check against their project. The operator marks each
source namespace with what its team may do (src/sources/namespace_marks.rs), and the second
policy keeps everyone else from changing those marks.

Like the projects, all of this outlives the release. The names are fixed, so that a later release of any name
takes it over, and no older copy stays behind to refuse the new operator.
*/}}

{{- /* Takes the root and a name. */}}
{{- define "gitops-runtime.boundaryMetadata" }}
{{- $kept := dict "helm.sh/resource-policy" "keep" "argocd.argoproj.io/sync-options" "Prune=false,Delete=false" }}
{{- $labels := dict "gitops-runtime.io/boundary" "1" }}
{{- include "gitops-runtime.metadata" (dict "root" (first .) "name" (last .) "cluster" true "labels" $labels "annotations" $kept) }}
{{- end }}

{{- /* The rest take the CEL name of an Application, which may be null. */}}
{{- define "gitops-runtime.cel.hookFinalizers" -}}
{{ . }} == null ? [] : {{ . }}.metadata.?finalizers.orValue([]).filter(
  name, name.matches('^(pre|post)-delete-finalizer[.]argocd[.]argoproj[.]io'))
{{- end }}

{{- /*
Argo CD syncs only while "operation" is set. It then takes the sources from there, from any of three fields of the
spec, or from a status that says that a sync is under way. A team can write all of these.
*/}}
{{- define "gitops-runtime.cel.repositoriesOfSync" -}}
{{ . }} == null || !has({{ . }}.operation) ? [] : [
  {{ . }}.?status.?operationState.orValue({}).?phase.orValue('') in ['Succeeded', 'Failed', 'Error']
    ? dyn({}) : {{ . }}.?status.?operationState.orValue({})
].map(state, (
  [{{ . }}.spec.?sourceHydrator.?drySource.orValue({}), {{ . }}.spec.?sourceHydrator.?syncSource.orValue({})]
  {{- range list (print . ".?spec") (print . ".operation.?sync") "state.?operation.?sync" "state.?syncResult" }}
  + [{{ . }}.?source.orValue({})] + {{ . }}.?sources.orValue([])
  {{- end }}
).map(source, source.?repoURL.orValue(''))
+ ({{ . }}.operation.?sync.?manifests.orValue([]) + state.?operation.?sync.?manifests.orValue([]))
  .map(manifest, 'inline-manifests'))[0]
{{- end }}

{{- define "gitops-runtime.cel.clusterOfSync" -}}
{{ . }} == null || !has({{ . }}.operation) ? ''
  : {{ . }}.spec.?destination.?server.orValue('') != '' ? {{ . }}.spec.destination.server
  : {{ . }}.spec.?destination.?name.orValue('')
{{- end }}

{{- if include "gitops-runtime.runsHere" (list . "GitSources") }}
{{- $label := "gitops-runtime.io/source-namespace-of" }}
{{- $isMarked := dict "matchExpressions" (list (dict "key" $label "operator" "Exists")) }}
{{- $isOurs := dict "matchExpressions" (list (dict "key" "gitops-runtime.io/git-source" "operator" "Exists")) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "gitops-runtime.boundaryMetadata" (list . "gitops-runtime-team-applications") }}
spec:
  failurePolicy: Fail
  # These are atomic, so the server's defaults are spelled out: otherwise each apply is a change.
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {}
    resourceRules:
      - {apiGroups: [argoproj.io], apiVersions: ["*"], resources: [applications], operations: [CREATE, UPDATE, DELETE], scope: "*"}
  variables:
    - name: application
      expression: "object == null ? oldObject : object"
    - name: isTeams
      expression: "'{{ $label }}' in namespaceObject.metadata.?labels.orValue({})"
    # A source's parent Application syncs the team's repository too, and so could be given hooks.
    - name: isParent
      expression: |-
        variables.application.metadata.?labels[?'gitops-runtime.io/git-source'].orValue('') == variables.application.metadata.name
        && variables.application.?spec.?project.orValue('') == variables.application.metadata.name + '-restricted'
    - name: marks
      expression: "namespaceObject.metadata.?annotations.orValue({})"
    - name: refusesHooks
      expression: "variables.isTeams ? variables.marks[?'gitops-runtime.io/delete-hooks'].orValue('') != 'allowed' : variables.isParent"
    - name: hooks
      expression: |- {{- include "gitops-runtime.cel.hookFinalizers" "object" | nindent 8 }}
    - name: oldHooks
      expression: |- {{- include "gitops-runtime.cel.hookFinalizers" "oldObject" | nindent 8 }}
    - name: repositories
      expression: |- {{- include "gitops-runtime.cel.repositoriesOfSync" "object" | nindent 8 }}
    - name: oldRepositories
      expression: |- {{- include "gitops-runtime.cel.repositoriesOfSync" "oldObject" | nindent 8 }}
    # Only what a write adds is judged. Argo CD would retry a refused write of a sync's progress for ever.
    # The operator ends a sync that was allowed when it began, and is not now.
    # The steps that normalise a URL are those of src/sources/policy_rules.rs.
    - name: refusedRepositories
      expression: |-
        variables.repositories.filter(url, url != '' && !(url in variables.oldRepositories))
          .map(url, url.trim().lowerAscii().replace(' ', '%20'))
          .map(url, url.matches('^[^/:]*@[^@]+$') ? url.replace(':', '/', 1) : url)
          .map(url, url.startsWith('ssh://') ? url.substring(6) : url)
          .map(url, url.endsWith('.git') ? url.substring(0, url.size() - 4) : url)
          .filter(url, !url.matches(variables.marks[?'gitops-runtime.io/repositories'].orValue('^$')))
    - name: cluster
      expression: |- {{- include "gitops-runtime.cel.clusterOfSync" "object" | nindent 8 }}
    - name: oldCluster
      expression: |- {{- include "gitops-runtime.cel.clusterOfSync" "oldObject" | nindent 8 }}
  validations:
    # The operator asks this before it gives a team a project.
    - expression: "!(request.dryRun && variables.application.metadata.name == 'gitops-runtime-probe')"
      message: the policy is in force
    - expression: "!variables.refusesHooks || variables.hooks.all(name, name in variables.oldHooks)"
      message: >-
        delete hooks would run with Argo CD's own rights, outside the team's project: remove their finalizers,
        or set allowDeleteHooks in the team's source
    - expression: "!variables.refusesHooks || object != null || size(variables.oldHooks) == 0"
      message: >-
        deleting this Application would run delete hooks with Argo CD's own rights: first remove the finalizers
        that start with pre-delete-finalizer or post-delete-finalizer, as the operator does
    - expression: "!variables.isTeams || size(variables.refusedRepositories) == 0"
      messageExpression: "'this would sync from ' + variables.refusedRepositories[0] + ', which is not in the sourceRepos of the source of this namespace'"
      message: this would sync from a repository that is not in the sourceRepos of the source of this namespace
    - expression: |-
        !variables.isTeams || variables.cluster == '' || variables.cluster == variables.oldCluster
        || variables.cluster.matches(variables.marks[?'gitops-runtime.io/clusters'].orValue('^$'))
      message: >-
        this would sync to a cluster that is not in the destinations of the source of this namespace: name the
        cluster as the source does, by server or by name
{{- range $name, $selectors := dict "team" (list $isMarked (dict)) "parent" (list (dict) $isOurs) }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "gitops-runtime.boundaryMetadata" (list $ (printf "gitops-runtime-%s-applications" $name)) }}
spec:
  policyName: gitops-runtime-team-applications
  validationActions: [Deny]
  matchResources:
    matchPolicy: Equivalent
    namespaceSelector: {{ first $selectors | toJson }}
    objectSelector: {{ last $selectors | toJson }}
{{- end }}
---
{{- $operator := printf "system:serviceaccount:%s:%s" .Release.Namespace (include "gitops-runtime.serviceAccount" .) }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
{{ include "gitops-runtime.boundaryMetadata" (list . "gitops-runtime-source-namespaces") }}
spec:
  failurePolicy: Fail
  matchConstraints:
    matchPolicy: Equivalent
    namespaceSelector: {}
    objectSelector: {{ toJson $isMarked }}
    resourceRules:
      - {apiGroups: [""], apiVersions: ["*"], resources: [namespaces, namespaces/status, namespaces/finalize], operations: [UPDATE], scope: "*"}
  # A team's syncs arrive with Argo CD's rights, which are a cluster admin's. So this asks for a name, not for a right.
  matchConditions:
    - name: not-the-operator
      expression: {{ printf "request.userInfo.username != %s" (toJson $operator) | quote }}
  validations:
    - expression: |-
        ['{{ $label }}', 'gitops-runtime.io/format']
          .all(key, object.metadata.?labels[?key] == oldObject.metadata.?labels[?key])
        && ['argocd-namespace', 'repositories', 'clusters', 'delete-hooks'].map(name, 'gitops-runtime.io/' + name)
          .all(key, object.metadata.?annotations[?key] == oldObject.metadata.?annotations[?key])
      message: {{ printf "the gitops-runtime.io marks of a source namespace confine its team, so only %s may change them" $operator | quote }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
{{ include "gitops-runtime.boundaryMetadata" (list . "gitops-runtime-source-namespaces") }}
spec:
  policyName: gitops-runtime-source-namespaces
  validationActions: [Deny]
{{- end }}
