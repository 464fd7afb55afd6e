title: Finalizers
argocd: >-
  It deletes by wave in the same way. Inside one wave it deletes everything at once, where wavedeck waits for the custom
  resources before it deletes a workload.
scenes:
  - stage: [synced backwards, open bare, run 2m]
    say: An operator was in a higher wave than its Bucket, so it was pruned first. The Bucket has a finalizer.
    predict:
      question: What frees the Bucket safely?
      choices: [Waiting, Removing the finalizer, Bringing the operator back]
      answer: 3
      because: Only its controller can do a finalizer's work. Once the operator was back, it emptied the Bucket and let it go.
    task: Press 3 to see what blocks it, and 1 to come back. Press e to put the operator back in the source, then a and y.
    edit: rescue
    goal: [gone bucket/uploads, healthy deploy/operator]
    mistakes:
      - when: [gone bucket/uploads, gone deploy/operator]
        say: The object is gone, but nobody emptied the real bucket. It stays in the cloud, and on the bill.
  - stage: [synced backwards, open backwards]
    say: Now fix the order, so that deleting this app cannot hang.
    predict:
      question: Which waves does a delete go by?
      choices: [Those in the source, Those on the live objects]
      answer: 2
      because: A delete reads the live annotations, so a new wave counts only once it has been synced. One wave for both works here, but not in Argo CD.
    task: With j and <, move deploy/operator to an earlier wave than the Bucket. Sync with r and y. Then delete the app with D, and type shop.
    goal: [order -bucket/uploads -deploy/operator]
    mistakes:
      - when: [terminating bucket/uploads, gone deploy/operator]
        say: The operator went first again. In the cluster it was still in the higher wave.
sources:
  backwards: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: storage.example.com/v1
    kind: Bucket
    metadata:
      name: uploads
      finalizers: [storage.example.com/empty]
      annotations: {sim.wavedeck.dev/needs: deployment/operator}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: operator
      annotations: {argocd.argoproj.io/sync-wave: "1"}
    spec: {template: {spec: {containers: [{name: main, image: "operator:1"}]}}}
  bare: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
  rescue: |
    apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata:
      name: operator
      annotations: {argocd.argoproj.io/sync-wave: "-1"}
    spec: {template: {spec: {containers: [{name: main, image: "operator:1"}]}}}
