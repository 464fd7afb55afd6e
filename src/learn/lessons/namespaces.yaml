title: Orphans, and deleting a namespace
terms:
  - term: Tracked
    means: An object that an app has synced carries that app's name in an annotation. Only such objects are pruned.
  - term: Orphan
    means: An object that is in no app's source, and that no other tool manages.
  - term: PVC
    means: A PersistentVolumeClaim. Deleting it usually erases its data.
  - term: CreateNamespace=true
    means: An option that has a sync create the app's namespace.
  - term: DeleteNamespace=ifNoOrphans
    means: An option of wavedeck alone. The namespace is deleted with its app, unless it holds an orphan.
argocd: >-
  It never deletes a namespace that CreateNamespace made, so previews pile up. One that is in the manifests goes with
  the app, with whatever is in it.
namespace: pr-17
options: [CreateNamespace=true, DeleteNamespace=ifNoOrphans]
scenes:
  - only: wavedeck
    stage: [synced preview, created dump, open preview]
    say: This preview has both options. Someone has created a PVC in its namespace by hand.
    predict:
      question: What goes with the app?
      choices: [Its own objects, Those and the PVC, The whole namespace]
      answer: 1
      because: No app tracks the PVC, so it is an orphan. It is never pruned, and it keeps its namespace.
    task: Press {orphans} to see the orphan, and {waves} to come back. Then delete the app with {delete-app}, and type shop.
    goal: &spared [gone deploy/web, ended shop succeeded, present ns/pr-17, present pvc/dump]
    mistakes: &lost
      - when: [gone pvc/dump]
        say: The PVC and its data are gone, and nobody asked whose they were.
  - only: argocd
    stage: [synced preview, created dump, open preview]
    say: CreateNamespace made this preview's namespace. Someone has created a PVC in it by hand.
    predict:
      question: What goes with the app?
      choices: [Its own objects, Those and the PVC, The whole namespace]
      answer: 1
      because: Neither the PVC nor the namespace is tracked, so both stay.
    task: Press {orphans} to see the orphan, and {waves} to come back. Then delete the app with {delete-app}, and type shop.
    goal: *spared
    mistakes: *lost
  - stage: [created leftovers]
    say: Two preview apps are gone. Someone still runs a Deployment in pr-18. Nobody needs the PVC in pr-17 any more.
    predict:
      question: How does wavedeck have you confirm deleting one?
      choices: [With a yes, By typing its name]
      answer: 2
      because: You are shown all that goes with a namespace, and give its name. If more appears meanwhile, you are asked again.
    task: pr-17 is left over, and selected. Read the pane below it, press {delete}, and type its name.
    goal: [gone ns/pr-17, present ns/pr-18]
    mistakes:
      - when: [order -deploy/bench]
        say: pr-18 was not marked as left over. Someone was running a Deployment in it.
sources:
  preview: |
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: web}
    spec: {template: {spec: {containers: [{name: main, image: "web:1"}]}}}
  dump: |
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: dump, namespace: pr-17}
    spec: {resources: {requests: {storage: 50Gi}}}
  leftovers: |
    apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-17
      annotations: {wavedeck.dev/created-by: preview-17}
    ---
    apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: dump, namespace: pr-17}
    spec: {resources: {requests: {storage: 50Gi}}}
    ---
    apiVersion: v1
    kind: Namespace
    metadata:
      name: pr-18
      annotations: {wavedeck.dev/created-by: preview-18}
    ---
    apiVersion: apps/v1
    kind: Deployment
    metadata: {name: bench, namespace: pr-18}
    spec: {template: {spec: {containers: [{name: main, image: "bench:1"}]}}}
