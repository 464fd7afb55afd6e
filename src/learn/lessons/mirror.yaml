title: Argo CD's mirrored prunes
rules: argocd
terms:
  - term: Whose rules
    means: This lesson always runs by Argo CD's rules. Argo CD has no phase for prunes, and runs them among the waves.
  - term: Mirroring
    means: >-
      Argo CD lists the waves of the objects to prune, and swaps the highest with the lowest, the second highest with
      the second lowest, and so on. It does that again after each prune.
  - term: What follows from that
    means: >-
      All the prunes run at the lowest of their waves, one after the other, with the highest wave first. Lower waves
      of the source come before them, and higher waves after them.
argocd: >-
  Its prunes run at the lowest of their waves, so an object can go before its replacement is up. The option
  PruneLast=true puts a prune after the last wave. wavedeck always prunes after the last wave.
scenes:
  - stage: [synced early, open current]
    say: Two ConfigMaps, in the waves -2 and 7, have left the source. A Service in wave 3 is new.
    predict:
      question: In which order do they go and come?
      choices: ["-2, Service, 7", "7, Service, -2", "7, -2, Service", "Service, 7, -2"]
      answer: 3
      covered: true
      because: The lowest wave to prune is -2, so both prunes ran there, with the highest first. Wave 3 came after them.
    task: Press {run} and y.
    goal: [order -cm/high -cm/low +svc/api, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
  - stage: [synced late, open wider]
    say: Now the two were in the waves 4 and 7. The Service in wave 3 and a Deployment in wave 5 are new.
    predict:
      question: When are the two pruned?
      choices: [Before both, Between the two, After both]
      answer: 2
      covered: true
      because: The lowest wave to prune is 4. So both ran between wave 3 and wave 5, again with the highest first.
    task: Press {run} and y.
    goal: [order +svc/api -cm/high -cm/low +deploy/api, ended shop succeeded]
    mistakes:
      - when: [ended shop aborted]
        say: The sync was aborted, so its later steps never ran. What it had written stays.
sources:
  early: |
    apiVersion: v1
    kind: Secret
    metadata: {name: token}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: low
      annotations: {argocd.argoproj.io/sync-wave: "-2"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: high
      annotations: {argocd.argoproj.io/sync-wave: "7"}
  current: |
    apiVersion: v1
    kind: Secret
    metadata: {name: token}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: Service
    metadata:
      name: api
      annotations: {argocd.argoproj.io/sync-wave: "3"}
  late: |
    apiVersion: v1
    kind: Secret
    metadata: {name: token}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: low
      annotations: {argocd.argoproj.io/sync-wave: "4"}
    ---
    apiVersion: v1
    kind: ConfigMap
    metadata:
      name: high
      annotations: {argocd.argoproj.io/sync-wave: "7"}
  wider: |
    apiVersion: v1
    kind: Secret
    metadata: {name: token}
    ---
    apiVersion: v1
    kind: ServiceAccount
    metadata: {name: api}
    ---
    apiVersion: v1
    kind: Service
    metadata:
      name: api
      annotations: {argocd.argoproj.io/sync-wave: "3"}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: api
      annotations: {argocd.argoproj.io/sync-wave: "5"}
    spec: {template: {spec: {containers: [{name: main, image: "api:1"}]}}}
