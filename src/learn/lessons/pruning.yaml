title: Pruning in reverse
terms:
  - term: Prune
    means: Delete an object that the app has synced before, and that is no longer in the source.
  - term: The wave of a prune
    means: >-
      The object has no manifest any more, so the annotation on the live object counts. Prunes go from the highest
      wave down: what came last goes first.
  - term: Finalizer
    means: A mark on an object that holds up its deletion until a controller has cleaned up after it.
argocd: >-
  It prunes in reverse too, one pass for each wave, but among the other waves, as lesson 13 shows. It prunes a Namespace in its wave, with
  all that is in it, and without asking.
scenes:
  - only: wavedeck
    stage: [synced before, open after]
    say: &three Three pods and their Namespace have left the source. To shut down, web needs api, and api needs db.
    predict: &at-once
      question: What if all are deleted at once?
      choices: [They go faster, Two pods hang for good]
      answer: 2
      covered: true
      because: >-
        In reverse, each was gone before what it needs was touched. At once, db went first, and the finalizers of the
        others can never finish.
    task: >-
      Press {run} and y. A second cluster deletes all at once. When the Namespace waits for you, press {step} and y,
      and type its name.
    compare: &pruned [pod/web, pod/api, pod/db, ns/old]
    goal: &reverse [order -pod/web -pod/api -pod/db -ns/old]
    mistakes: &skipped
      - when: [skipped]
        say: You stopped waiting, so the next pod went while this one still needed it.
  - only: argocd
    stage: [synced before, open after]
    say: *three
    predict: *at-once
    task: >-
      Press {run} and y. A second cluster deletes all at once. Unlike Argo CD, wavedeck asks before the Namespace goes:
      press {step} and y, and type its name.
    compare: *pruned
    goal: *reverse
    mistakes: *skipped
  - only: wavedeck
    stage: [synced old, open new]
    say: Two ConfigMaps, in the waves -2 and 7, have left the source. A Deployment in wave 9 and a PostSync hook are new.
    predict:
      question: When are the two pruned?
      choices: [Each in its own wave, After wave 9 and before the hook, After the hook]
      answer: 2
      covered: true
      because: >-
        wavedeck prunes once every wave of the Sync phase is healthy, and before PostSync. So nothing goes until what
        replaces it is up. Wave 7 went before wave -2.
    task: Press {run} and y.
    goal: [order +deploy/api -cm/second -cm/first +job/smoke]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  before: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      name: old
      annotations: {argocd.argoproj.io/sync-wave: "10"}
    ---
    apiVersion: v1
    kind: Pod
    metadata:
      name: db
      namespace: old
      annotations: {argocd.argoproj.io/sync-wave: "20"}
    spec: {containers: [{name: main, image: "db:1"}]}
    ---
    apiVersion: v1
    kind: Pod
    metadata:
      name: api
      namespace: old
      finalizers: [example.com/drain]
      annotations:
        argocd.argoproj.io/sync-wave: "30"
        sim.wavedeck.dev/needs: pod/db
    spec: {containers: [{name: main, image: "api:1"}]}
    ---
    apiVersion: v1
    kind: Pod
    metadata:
      name: web
      namespace: old
      finalizers: [example.com/drain]
      annotations:
        argocd.argoproj.io/sync-wave: "40"
        sim.wavedeck.dev/needs: pod/api
    spec: {containers: [{name: main, image: "web:1"}]}
  after: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
  old: |
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: first
      annotations: {argocd.argoproj.io/sync-wave: "-2"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: second
      annotations: {argocd.argoproj.io/sync-wave: "7"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
  new: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: v1
    kind: Service
    metadata: {name: api}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: api
      annotations: {argocd.argoproj.io/sync-wave: "9"}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
    ---
    apiVersion: batch/v1
    kind: Job
    metadata:
      name: smoke
      annotations: {argocd.argoproj.io/hook: PostSync}
    spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: "smoke:1"}]}}}
